"""How far Tocsin goes on one machine, and what each part of the work costs."""
