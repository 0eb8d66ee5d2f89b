from docs import generate_ops


def test_the_page_of_supported_ops_is_current():
    assert generate_ops.PAGE.read_text() == generate_ops.page(), "run `python docs/generate_ops.py`"
