<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" version="3.0.2" name="calc.BrokenTest" time="0.014" tests="1" errors="1" skipped="0" failures="0">
  <properties>
  </properties>
  <testcase name="" classname="calc.BrokenTest" time="0.014">
    <error message="no server" type="java.lang.IllegalStateException"><![CDATA[java.lang.IllegalStateException: no server
	at calc.BrokenTest.open(BrokenTest.java:4)
	at java.base/java.lang.reflect.Method.invoke(Method.java:569)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
]]></error>
  </testcase>
</testsuite>