"""The keeper, and launching, following, adopting and ending process trees."""
