<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="3" failures="4" skipped="3" tests="18" time="0.854" timestamp="2026-12-25T10:06:51.663814+00:00" hostname="dev"><testcase classname="" name="tests.test_broken" time="0.000"><error message="collection failure">ImportError while importing test module '/home/dev/calc/tests/test_broken.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/home/dev/python/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tests/test_broken.py:1: in &lt;module&gt;
    import missing
E   ModuleNotFoundError: No module named 'missing'</error></testcase><testcase classname="" name="tests.test_skipped" time="0.000"><skipped message="collection skipped">('/home/dev/calc/tests/test_skipped.py', 2, 'Skipped: whole file')</skipped></testcase><testcase classname="tests.test_calc" name="test_add" time="0.017" /><testcase classname="tests.test_calc" name="test_equal[1-1_0]" time="0.001" /><testcase classname="tests.test_calc" name="test_equal[1-1_1]" time="0.001" /><testcase classname="tests.test_calc" name="test_equal[2-3]" time="0.008"><failure message="assert 2 == 3">a = 2, b = 3

    @pytest.mark.parametrize("a,b", [(1, 1), (1, 1), (2, 3), ("é", "é")])
    def test_equal(a, b):
&gt;       assert a == b
E       assert 2 == 3

tests/test_calc.py:8: AssertionError</failure></testcase><testcase classname="tests.test_calc" name="test_equal[\xe9-\xe9]" time="0.018" /><testcase classname="tests.test_calc" name="test_where[/home/dev/calc/tests/test_calc.py]" time="0.001" /><testcase classname="tests.test_calc" name="test_where[&lt;object object at 0x7f4615a65e40&gt;]" time="0.001" /><testcase classname="tests.test_calc.TestGroup" name="test_add" time="0.000" /><testcase classname="tests.test_calc.TestGroup" name="test_later" time="0.000"><skipped type="pytest.skip" message="not yet">/home/dev/calc/tests/test_calc.py:18: not yet</skipped></testcase><testcase classname="tests.test_calc.TestGroup" name="test_known" time="0.003"><skipped type="pytest.xfail" message="" /></testcase><testcase classname="tests.test_calc" name="test_setup" time="0.000"><error message="failed on setup with &quot;RuntimeError: no database&quot;">@pytest.fixture
    def broken():
&gt;       raise RuntimeError("no database")
E       RuntimeError: no database

tests/test_calc.py:28: RuntimeError</error></testcase><testcase classname="tests.test_calc" name="test_teardown" time="0.001"><failure message="assert 1 == 2">leaky = None

    def test_teardown(leaky):
&gt;       assert 1 == 2
E       assert 1 == 2

tests/test_calc.py:39: AssertionError</failure></testcase><testcase classname="tests.test_calc" name="test_teardown" time="0.000"><error message="failed on teardown with &quot;RuntimeError: left open&quot;">@pytest.fixture
    def leaky():
        yield
&gt;       raise RuntimeError("left open")
E       RuntimeError: left open

tests/test_calc.py:33: RuntimeError</error></testcase><testcase classname="tests.test_calc" name="test_parts" time="0.070"><failure message="assert 1 == 0">subtests = &lt;_pytest.subtests.Subtests object at 0x7f4614516290&gt;

    def test_parts(subtests):
        for i in range(2):
            with subtests.test(i=i):
&gt;               assert i == 0
E               assert 1 == 0

tests/test_calc.py:44: AssertionError</failure><failure message="contains 1 failed subtest">contains 1 failed subtest</failure></testcase></testsuite></testsuites>