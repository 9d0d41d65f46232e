"""`KimiServing` as a Pulumi component package, for programs in other languages."""
