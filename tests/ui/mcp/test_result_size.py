from treadle.ui.mcp.result_size import MAX_BYTES, MAX_TEXT, bounded, page, size


def test_a_long_text_keeps_its_start_and_its_end():
    [text] = bounded({"texts": ["first\n" + "middle\n" * 10_000 + "last"]})["texts"]
    assert text.startswith("first") and text.endswith("last") and len(text) <= MAX_TEXT


def test_many_long_texts_are_cut_until_the_whole_fits():
    result = bounded({"name": "mend-it", "texts": ["é " * MAX_TEXT] * 40})
    assert size(result) <= MAX_BYTES
    assert (result["name"], len(result["texts"])) == ("mend-it", 40)


def test_a_page_ends_at_its_limit_or_its_size_and_is_never_empty():
    small, large, huge = {"text": "a"}, {"text": "a" * MAX_TEXT}, {"numbers": [1] * MAX_BYTES}
    assert page([small] * 2, 2) == ([small] * 2, False)
    assert page([small] * 3, 2) == ([small] * 2, True)
    assert page([large] * 9, 9) == ([large] * 3, True)
    assert page([huge, small], 9) == ([huge], True)


def test_a_very_long_plan_loses_its_last_items():
    items = [{"id": str(n), "title": "Do it", "state": "to_do"} for n in range(10_000)]
    cut = bounded({"items": {"total": 10_000, "list": items}})["items"]
    assert cut == {"total": 10_000, "list": items[:500]}
