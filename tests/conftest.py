import gc


def pytest_collection_finish():
    """Each nested pytest run ends with five collections, which would walk all that the tests import."""
    gc.freeze()
