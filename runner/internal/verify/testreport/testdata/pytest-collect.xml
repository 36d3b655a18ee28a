<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="0" skipped="1" tests="2" time="0.857" timestamp="2026-12-25T10:06:55.935876+00:00" hostname="dev"><testcase classname="" name="tests.test_broken" time="0.000"><error message="collection failure">ImportError while importing test module '/home/dev/calc/tests/test_broken.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/home/dev/python/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tests/test_broken.py:1: in &lt;module&gt;
    import missing
E   ModuleNotFoundError: No module named 'missing'</error></testcase><testcase classname="" name="tests.test_skipped" time="0.000"><skipped message="collection skipped">('/home/dev/calc/tests/test_skipped.py', 2, 'Skipped: whole file')</skipped></testcase></testsuite></testsuites>