"""What a command needs in order to host a track itself."""
