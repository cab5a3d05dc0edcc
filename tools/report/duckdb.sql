-- The two functions that devices.sql knows by their names in Spark.
CREATE OR REPLACE TEMPORARY MACRO explode(items) AS unnest(items);
CREATE OR REPLACE TEMPORARY MACRO array_join(items, glue) AS array_to_string(items, glue);
