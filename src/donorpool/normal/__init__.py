"""EM for the multivariate normal, and fills that follow from it, on arrays only. NaN marks a gap."""
