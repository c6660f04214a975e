"""What two steps must agree on: flags, file formats, and the path from text to features."""
