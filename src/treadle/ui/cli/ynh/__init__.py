"""`treadle agent run`: the flags, control messages and trajectory of ynh, on an ordinary track."""
