"""The programs that a rehearsal needs, installed on first use into a per-user cache."""
