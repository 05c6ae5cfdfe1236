"""Native programs: a case's arguments in, metrics out. Nothing here starts a process."""
