"""The human study of Shetty's section 4: a blinded page for judges, and the scoring of their answers."""
