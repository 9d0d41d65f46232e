"""AMD Infera: one InferaDeployment, with a router and its workers."""
