"""What `wootz verify` does: `script` has calls recorded, and `replay`, a process of its own, checks them."""
