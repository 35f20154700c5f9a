"""What a host needs to launch a kernel: its argument layout, a struct for it, and a packer."""
