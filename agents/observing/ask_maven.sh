#!/bin/bash
# Succeeds if Maven can fetch a file that its repository is known to have. It works in an empty folder.
if [ -f /tmp/trusted.p12 ]; then
  export JAVA_TOOL_OPTIONS='-Djavax.net.ssl.trustStore=/tmp/trusted.p12 -Djavax.net.ssl.trustStorePassword=changeit'
fi
cat >pom.xml <<'XML'
<project><modelVersion>4.0.0</modelVersion><artifactId>a</artifactId>
<parent><groupId>org.apache</groupId><artifactId>apache</artifactId><version>21</version></parent></project>
XML
MAVEN_ARGS='' mvn -B -Dmaven.repo.local=. validate
