<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="8" failures="2" errors="0" time="0.019827534">
    <testsuite name="broken.test.js" timestamp="2026-12-25T10:07:06.236Z" hostname="dev" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="broken.test.js" name="broken.test.js" time="0">
            <failure message="Cannot find module &apos;./missing.js&apos; imported from /home/dev/calc/broken.test.js" type="Error">
Error: Cannot find module &apos;./missing.js&apos; imported from /home/dev/calc/broken.test.js
 ❯ broken.test.js:1:1

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;ERR_MODULE_NOT_FOUND&apos; }
            </failure>
        </testcase>
    </testsuite>
    <testsuite name="calc.test.js" timestamp="2026-12-25T10:07:06.243Z" hostname="dev" tests="7" failures="1" errors="0" skipped="2" time="0.019827534">
        <testcase classname="calc.test.js" name="adds" time="0.008538226">
            <system-out>
passing noise

            </system-out>
        </testcase>
        <testcase classname="calc.test.js" name="same" time="0.000189085">
        </testcase>
        <testcase classname="calc.test.js" name="same" time="0.000123782">
        </testcase>
        <testcase classname="calc.test.js" name="later" time="0">
            <skipped/>
        </testcase>
        <testcase classname="calc.test.js" name="planned" time="0">
            <skipped/>
        </testcase>
        <testcase classname="calc.test.js" name="group é &gt; takes 1" time="0.000667882">
        </testcase>
        <testcase classname="calc.test.js" name="group é &gt; takes 2" time="0.008587138">
            <failure message="expected 2 to be 1 // Object.is equality" type="AssertionError">
AssertionError: expected 2 to be 1 // Object.is equality

- Expected
+ Received

- 1
+ 2

 ❯ calc.test.js:8:52
            </failure>
        </testcase>
    </testsuite>
</testsuites>
