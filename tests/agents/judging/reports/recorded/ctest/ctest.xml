<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="6"
	failures="1"
	disabled="1"
	skipped="3"
	hostname="host"
	time="0"
	timestamp="2026-12-25T05:28:05"
	>
	<testcase name="adds two" classname="adds two" time="0.00295649" status="run">
		<system-out></system-out>
	</testcase>
	<testcase name="lies" classname="lies" time="0.00228145" status="fail">
		<failure message=""/>
		<system-out>100% tests passed [NON-XML-CHAR-0x1B][0m[NON-UTF-8-BYTE-0xFF]
</system-out>
	</testcase>
	<testcase name="unbuilt" classname="unbuilt" time="0" status="notrun">
		<skipped message="Unable to find executable"/>
		<system-out>Unable to find executable: ./never-built</system-out>
	</testcase>
	<testcase name="off" classname="off" time="0" status="disabled">
		<system-out>Disabled</system-out>
	</testcase>
	<testcase name="opts_out" classname="opts_out" time="0.00215194" status="notrun">
		<skipped message="SKIP_RETURN_CODE=77"/>
		<system-out></system-out>
	</testcase>
	<testcase name="needs_lies" classname="needs_lies" time="0" status="notrun">
		<skipped message="Fixture dependency failed"/>
		<system-out>Failed test dependencies: lies</system-out>
	</testcase>
</testsuite>
