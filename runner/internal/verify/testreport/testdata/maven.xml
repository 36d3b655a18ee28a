<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" version="3.0.2" name="calc.CalcTest$Inner" time="0.015" tests="10" errors="1" skipped="1" failures="1">
  <properties>
  </properties>
  <testcase name="adds" classname="calc.CalcTest" time="0.099">
    <system-out><![CDATA[passing noise
]]></system-out>
  </testcase>
  <testcase name="holds(Object)[1]" classname="calc.CalcTest" time="0.027"/>
  <testcase name="holds(Object)[2]" classname="calc.CalcTest" time="0.004"/>
  <testcase name="holds(Object)[3]" classname="calc.CalcTest" time="0.002"/>
  <testcase name="later" classname="calc.CalcTest" time="0.0">
    <skipped message="not yet"/>
  </testcase>
  <testcase name="takes(int)[1]" classname="calc.CalcTest" time="0.016"/>
  <testcase name="takes(int)[2]" classname="calc.CalcTest" time="0.008"/>
  <testcase name="wrong" classname="calc.CalcTest" time="0.03">
    <failure message="expected: &lt;3&gt; but was: &lt;2&gt;" type="org.opentest4j.AssertionFailedError"><![CDATA[org.opentest4j.AssertionFailedError: expected: <3> but was: <2>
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
]]></failure>
  </testcase>
  <testcase name="crashes" classname="calc.CalcTest" time="0.007">
    <error message="no database" type="java.lang.IllegalStateException"><![CDATA[java.lang.IllegalStateException: no database
	at calc.CalcTest.crashes(CalcTest.java:10)
	at java.base/java.lang.reflect.Method.invoke(Method.java:569)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
]]></error>
  </testcase>
  <testcase name="adds" classname="calc.CalcTest$Inner" time="0.008"/>
</testsuite>