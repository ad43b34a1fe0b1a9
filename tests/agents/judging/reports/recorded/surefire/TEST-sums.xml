<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report-3.0.xsd" version="3.0" name="sums.SumsTest" time="0.416" tests="8" errors="2" skipped="1" failures="3">
  <properties>
  </properties>
  <testcase name="breaks" classname="sums.SumsTest" time="0.045">
    <failure message="no sum" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: no sum
]]></failure>
    <rerunFailure message="no sum" type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError: no sum
]]></stackTrace>
    </rerunFailure>
  </testcase>
  <testcase name="raises" classname="sums.SumsTest" time="0.045">
    <error message="boom" type="java.lang.IllegalStateException"><![CDATA[java.lang.IllegalStateException: boom
]]></error>
    <rerunError message="boom" type="java.lang.IllegalStateException">
      <stackTrace><![CDATA[java.lang.IllegalStateException: boom
]]></stackTrace>
    </rerunError>
  </testcase>
  <testcase name="adds" classname="sums.SumsTest" time="0.0"/>
  <testcase name="flaky" classname="sums.SumsTest" time="0.001">
    <flakyFailure type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError
]]></stackTrace>
    </flakyFailure>
  </testcase>
  <testcase name="later" classname="sums.SumsTest" time="0.0">
    <skipped/>
  </testcase>
</testsuite>