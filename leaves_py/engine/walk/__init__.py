"""The walk: follows links, for a few rows or below the crowns of large trees."""
