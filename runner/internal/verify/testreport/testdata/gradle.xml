<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="calc.CalcTest" tests="9" skipped="1" failures="2" errors="0" timestamp="2026-12-25T10:07:27.021Z" hostname="dev" time="0.223">
  <properties/>
  <testcase name="adds()" classname="calc.CalcTest" time="0.022"/>
  <testcase name="[1] java.lang.Object@a82c5f1" classname="calc.CalcTest" time="0.057"/>
  <testcase name="[2] class [I" classname="calc.CalcTest" time="0.002"/>
  <testcase name="[3] calc.CalcTest$$Lambda$542/0x00007f5504169f40@135606db" classname="calc.CalcTest" time="0.001"/>
  <testcase name="later()" classname="calc.CalcTest" time="0.001">
    <skipped/>
  </testcase>
  <testcase name="[1] 1" classname="calc.CalcTest" time="0.002"/>
  <testcase name="[2] 1" classname="calc.CalcTest" time="0.002"/>
  <testcase name="wrong()" classname="calc.CalcTest" time="0.013">
    <failure message="org.opentest4j.AssertionFailedError: expected: &lt;3&gt; but was: &lt;2&gt;" type="org.opentest4j.AssertionFailedError">org.opentest4j.AssertionFailedError: expected: &lt;3&gt; but was: &lt;2&gt;
	at org.junit.jupiter.api.AssertionFailureBuilder.build(AssertionFailureBuilder.java:151)
	at org.junit.jupiter.api.AssertionFailureBuilder.buildAndThrow(AssertionFailureBuilder.java:132)
	at org.junit.jupiter.api.AssertEquals.failNotEqual(AssertEquals.java:197)
	at org.junit.jupiter.api.AssertEquals.assertEquals(AssertEquals.java:150)
	at org.junit.jupiter.api.AssertEquals.assertEquals(AssertEquals.java:145)
	at org.junit.jupiter.api.Assertions.assertEquals(Assertions.java:531)
	at calc.CalcTest.wrong(CalcTest.java:9)
	at java.base/java.lang.reflect.Method.invoke(Method.java:569)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
</failure>
  </testcase>
  <testcase name="crashes()" classname="calc.CalcTest" time="0.003">
    <failure message="java.lang.IllegalStateException: no database" type="java.lang.IllegalStateException">java.lang.IllegalStateException: no database
	at calc.CalcTest.crashes(CalcTest.java:10)
	at java.base/java.lang.reflect.Method.invoke(Method.java:569)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
</failure>
  </testcase>
  <system-out><![CDATA[passing noise
]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
