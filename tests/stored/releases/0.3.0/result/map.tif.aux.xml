<PAMDataset>
  <PAMRasterBand band="1">
    <CategoryNames>
      <Category />
      <Category>maize</Category>
      <Category>water</Category>
      <Category>wheat</Category>
    </CategoryNames>
    <GDALRasterAttributeTable tableType="thematic">
      <FieldDefn index="0">
        <Name>value</Name>
        <Type>0</Type>
        <Usage>5</Usage>
      </FieldDefn>
      <FieldDefn index="1">
        <Name>class</Name>
        <Type>2</Type>
        <Usage>2</Usage>
      </FieldDefn>
      <FieldDefn index="2">
        <Name>red</Name>
        <Type>0</Type>
        <Usage>6</Usage>
      </FieldDefn>
      <FieldDefn index="3">
        <Name>green</Name>
        <Type>0</Type>
        <Usage>7</Usage>
      </FieldDefn>
      <FieldDefn index="4">
        <Name>blue</Name>
        <Type>0</Type>
        <Usage>8</Usage>
      </FieldDefn>
      <FieldDefn index="5">
        <Name>alpha</Name>
        <Type>0</Type>
        <Usage>9</Usage>
      </FieldDefn>
      <Row index="0">
        <F>1</F>
        <F>maize</F>
        <F>230</F>
        <F>159</F>
        <F>0</F>
        <F>255</F>
      </Row>
      <Row index="1">
        <F>2</F>
        <F>water</F>
        <F>31</F>
        <F>120</F>
        <F>200</F>
        <F>255</F>
      </Row>
      <Row index="2">
        <F>3</F>
        <F>wheat</F>
        <F>0</F>
        <F>158</F>
        <F>115</F>
        <F>255</F>
      </Row>
    </GDALRasterAttributeTable>
  </PAMRasterBand>
</PAMDataset>