"""Reading checks as people declare them, and the reports that checks leave."""
