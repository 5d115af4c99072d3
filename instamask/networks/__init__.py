"""The translator's generators and discriminators."""
