"""What is in the machine, and what its sensors say. Vendor libraries load only in workers."""
