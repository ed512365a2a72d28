<!-- Beam's job server, put together from its runner modules. tests/clusters/install sets the properties. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>oneply</groupId>
  <artifactId>job-server</artifactId>
  <version>1</version>
  <properties>
    <beam.version>2.77.0</beam.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.apache.beam</groupId>
      <artifactId>beam-runners-${runner}</artifactId>
      <version>${beam.version}</version>
    </dependency>
  </dependencies>
</project>
