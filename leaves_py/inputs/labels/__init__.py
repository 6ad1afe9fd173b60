"""From a feature's labels to the numbers that the trees see."""
