"""Where metadata comes from: kernel signatures, their layout, front ends and back ends."""
