from tests.hubs import hub, module_hub

__all__ = ["hub", "module_hub"]
