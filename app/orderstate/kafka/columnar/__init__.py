"""Many records at once, by way of Arrow. It needs the analytics extra."""
