"""The automatic density estimate: a weighted blend of mixtures, log-splines and SNP fits."""

from snpexp import mixture, snp, spline

OWN_REVISION = 1  # raised whenever a change to the members, the weights or the cleaning shows

# A blend changes whenever one of its members does.
SNP_REVISION = f"{OWN_REVISION} (snp {snp.REVISION})"
REVISION = (
    f"{OWN_REVISION} (mixture {mixture.REVISION}, spline {spline.REVISION}, snp {snp.REVISION})"
)
