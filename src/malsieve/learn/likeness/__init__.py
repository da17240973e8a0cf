"""How alike rows are, and what rests on that: a kernel machine, and the choice of rows to label."""
