"""A session is one conversation with an agent. It conducts the turns that its track asks for."""
