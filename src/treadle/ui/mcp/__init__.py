"""The MCP server, by which a person's own agent asks about tracks, and may command them."""
