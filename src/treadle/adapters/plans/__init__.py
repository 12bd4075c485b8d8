"""Reading the files that list the items to be done, in the formats that people have."""
