"""The paper's data set, its splits, and the patches that its networks see."""
