<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="calc.BrokenTest" tests="1" skipped="0" failures="1" errors="0" timestamp="2026-12-25T10:07:26.976Z" hostname="dev" time="0.042">
  <properties/>
  <testcase name="initializationError" classname="calc.BrokenTest" time="0.004">
    <failure message="java.lang.IllegalStateException: no server" type="java.lang.IllegalStateException">java.lang.IllegalStateException: no server
	at calc.BrokenTest.open(BrokenTest.java:4)
	at java.base/java.lang.reflect.Method.invoke(Method.java:569)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
</failure>
  </testcase>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
