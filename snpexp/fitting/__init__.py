"""What the mixtures, the splines and their blend share: the sample, the scale and the methods."""
