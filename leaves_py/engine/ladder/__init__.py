"""The ladder: takes a vector of rows down a level at a time, by byte shuffles."""
