"""The safeguarded Newton method, which refines rough multipliers to full accuracy."""
