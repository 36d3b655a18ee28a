<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="/home/dev/calc/test/broken.test.js" time="0.488198" classname="test" failure="test failed">
		<failure type="testCodeFailure" message="test failed">
[Error: test failed] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: 'test failed', exitCode: 1, signal: null }
		</failure>
	</testcase>
	<testcase name="adds" time="0.006636" classname="test"/>
	<testcase name="same" time="0.000200" classname="test"/>
	<testcase name="same" time="0.000167" classname="test"/>
	<testcase name="issue #12 and a \ é" time="0.000220" classname="test"/>
	<testcase name="later" time="0.000149" classname="test">
		<skipped type="skipped" message="not yet"/>
	</testcase>
	<testcase name="planned" time="0.000348" classname="test" failure="x">
		<skipped type="todo" message="true"/>
		<failure type="testCodeFailure" message="x">
[Error [ERR_TEST_FAILURE]: x] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: x
      at TestContext.&lt;anonymous> (/home/dev/calc/test/calc.test.js:8:47)
      at Test.runInAsyncScope (node:async_hooks:206:9)
      at Test.run (node:internal/test_runner/test:796:25)
      at Test.processPendingSubtests (node:internal/test_runner/test:526:18)
      at Test.postRun (node:internal/test_runner/test:889:19)
      at Test.run (node:internal/test_runner/test:835:12)
      at async Test.processPendingSubtests (node:internal/test_runner/test:526:7)
}
		</failure>
	</testcase>
	<testsuite name="parent" time="0.002585" disabled="0" errors="0" tests="2" failures="1" skipped="0" hostname="dev">
		<testcase name="child" time="0.000208" classname="test"/>
		<testcase name="wrong" time="0.001486" classname="test" failure="Expected values to be strictly equal:2 !== 3">
			<failure type="testCodeFailure" message="Expected values to be strictly equal:2 !== 3">
Error [ERR_TEST_FAILURE]: Expected values to be strictly equal:

2 !== 3

    at TestContext.&lt;anonymous> (/home/dev/calc/test/calc.test.js:11:11) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:
  
  2 !== 3
  
      at TestContext.&lt;anonymous> (/home/dev/calc/test/calc.test.js:11:38)
      at Test.runInAsyncScope (node:async_hooks:206:9)
      at Test.run (node:internal/test_runner/test:796:25)
      at Test.start (node:internal/test_runner/test:702:17)
      at TestContext.test (node:internal/test_runner/test:292:20)
      at TestContext.&lt;anonymous> (/home/dev/calc/test/calc.test.js:11:11)
      at async Test.run (node:internal/test_runner/test:797:9)
      at async Test.processPendingSubtests (node:internal/test_runner/test:526:7) {
    generatedMessage: true,
    code: 'ERR_ASSERTION',
    actual: 2,
    expected: 3,
    operator: 'strictEqual'
  }
}
			</failure>
		</testcase>
	</testsuite>
	<testsuite name="group" time="0.001901" disabled="0" errors="0" tests="2" failures="0" skipped="0" hostname="dev">
		<testsuite name="inner" time="0.000930" disabled="0" errors="0" tests="2" failures="0" skipped="0" hostname="dev">
			<testcase name="takes 1" time="0.000420" classname="test"/>
			<testcase name="takes 2" time="0.000175" classname="test"/>
		</testsuite>
		<testcase name="empty" time="0.000173" classname="test"/>
	</testsuite>
	<testcase name="throws" time="0.000106" classname="test" failure="bad suite">
		<failure type="testCodeFailure" message="bad suite">
Error [ERR_TEST_FAILURE]: bad suite
    at Object.&lt;anonymous> (/home/dev/calc/test/calc.test.js:17:1) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: bad suite
      at SuiteContext.&lt;anonymous> (/home/dev/calc/test/calc.test.js:17:34)
      at Suite.runInAsyncScope (node:async_hooks:206:9)
      at new Suite (node:internal/test_runner/test:1087:26)
      at Test.createSubtest (node:internal/test_runner/test:590:18)
      at run (node:internal/test_runner/harness:265:28)
      at test (node:internal/test_runner/harness:278:12)
      at Object.&lt;anonymous> (/home/dev/calc/test/calc.test.js:17:1)
      at Module._compile (node:internal/modules/cjs/loader:1521:14)
      at Module._extensions..js (node:internal/modules/cjs/loader:1623:10)
      at Module.load (node:internal/modules/cjs/loader:1266:32)
}
		</failure>
	</testcase>
	<testcase name="/home/dev/calc/test/plain.test.js" time="0.420631" classname="test"/>
	<testcase name="/home/dev/calc/test/quits.test.js" time="0.293527" classname="test"/>
	<!-- tests 14 -->
	<!-- suites 4 -->
	<!-- pass 9 -->
	<!-- fail 3 -->
	<!-- cancelled 0 -->
	<!-- skipped 1 -->
	<!-- todo 1 -->
	<!-- duration_ms 2106.19687 -->
</testsuites>
