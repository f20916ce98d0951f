from .campaign import Campaign, Source, load_campaign

__all__ = ["Campaign", "Source", "load_campaign"]
