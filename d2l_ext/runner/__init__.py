"""`d2l-ext run`: execute notebooks, the book's Markdown and scripts, each in a new process."""
