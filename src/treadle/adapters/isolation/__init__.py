"""Having jobs in a checkout run that checkout's code, and install only into it."""
