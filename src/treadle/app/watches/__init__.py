"""Starting, commanding and performing watches."""
