"""A vendor's operator, as a Helm release."""
