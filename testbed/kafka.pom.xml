<!-- Names the jars of the Kafka broker that tests and benchmarks start. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>featurewell</groupId>
  <artifactId>test-broker</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.1.1</version>
    </dependency>
  </dependencies>
</project>
