"""The HTTP side of real chat platforms: the webhook requests that they make, and the APIs that bots call."""
