"""What the daemon remembers over a restart, and where it is stored."""
