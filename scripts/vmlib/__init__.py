# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What scripts/vm does, inside the toolbox. The guest's own side is in scripts/guest."""
