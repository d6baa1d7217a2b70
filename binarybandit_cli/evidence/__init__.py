"""What counts say about the arms, whatever design gave them."""
