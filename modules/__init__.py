"""What learns: one LightningModule per algorithm, with its networks and losses."""
