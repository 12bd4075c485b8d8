"""HTML for people: templates, one stylesheet and charts. Nothing here needs a script."""
