"""The other solvers. `process` drives them; the rest runs only inside its child process."""
